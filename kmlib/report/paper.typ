#set document(title: [$title$])
#set page(paper: "a4", margin: (x: 2.25cm, y: 2.3cm), numbering: "1")
#set text(font: "Libertinus Serif", size: 10.5pt, lang: "en", region: "gb")
#set par(justify: true)
#set list(spacing: 0.8em)
#set heading(numbering: "1.1")
#show heading: set block(above: 1.5em, below: 0.8em)
#show heading: set par(justify: false)
#show link: set text(rgb("#0b5d96"))
#show outline.entry.where(level: 1): set text(weight: "bold")
#show <bibliography>: set par(hanging-indent: 1.5em, spacing: 0.75em, justify: false)

// A checksum, or a name too long for a table's column, may break anywhere.
#let breakable(word) = word.text.clusters().map(box).join()
#show regex("\S{64,}"): breakable
#show regex("k-means(\+\+|\|\|)?"): box

#set table(
  inset: (x: 5pt, y: 3pt),
  stroke: (_, y) => (top: if y == 0 { 0.8pt } else { 0pt }, bottom: 0.8pt),
)
#set table.hline(stroke: 0.4pt)
#show table: set text(size: 9pt, hyphenate: false)
#show table: set par(justify: false, leading: 0.45em)
#show table.cell.where(y: 0): set text(weight: "bold")
#show table.cell: cell => {
  show regex("\S{23,}"): breakable
  cell
}
#show figure: set block(breakable: true)

#let caption(words) = text(size: 9.5pt, words)
#let Figure(words, pictures) = block(breakable: false, width: 100%, above: 1.3em, below: 1.5em, {
  align(center, pad(x: 3%, pictures))
  caption(words)
})
// Only a table that would fill much of a page may run on to the next.
#let Table(words, parts) = layout(page => block(
  breakable: measure(parts, width: page.width).height > 8cm, width: 100%, inset: (y: 0.3em),
  block(sticky: true, below: 0.8em, caption(words)) + parts,
))

#align(center, {
  set par(justify: false)
  text(size: 19pt, weight: "bold")[$title$]
  block(above: 1.2em, text(luma(35%))[$date$])
})

#let contents = block(breakable: false, above: 1.5em, {
  heading(numbering: none, outlined: false)[Contents]
  set text(size: 9.5pt)
  layout(page => {
    let entries = outline(title: none, depth: 2)
    let height = measure(entries, width: page.width / 2).height / 2 + 1.5em
    block(height: height, columns(2, entries))
  })
})

$body$
