"""KDD Cup 2012 track 2, as docs/kdd-cup.md describes it."""
