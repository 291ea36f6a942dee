-- Typst reads `-?`, `...` and a leading `= ` as markup, and pandoc escapes only some such signs.
-- So each word with a sign in it goes in as a string, in which nothing is markup.
function Str(word)
  if word.text:find("%p") and not word.text:find("^%a+[,.:]$") then
    return pandoc.RawInline("typst", '#"' .. word.text:gsub('[\\"]', "\\%0") .. '";')
  end
end
