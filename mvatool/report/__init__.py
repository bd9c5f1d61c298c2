"""Tables, plots and the page. The only importer of matplotlib."""
