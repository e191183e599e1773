"""How measurements scatter about the curve. Everything else asks these, never a name."""
