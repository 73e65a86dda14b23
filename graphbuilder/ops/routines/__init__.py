"""numpy's wider vocabulary, as plain functions of other ops. No backend needs to know them."""
