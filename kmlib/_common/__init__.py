"""What every layer uses: checks of input, and the wording of messages."""
