"""The referees between an attack and a tracker: one for each space that attacks work in."""
