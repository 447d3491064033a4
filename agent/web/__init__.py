"""The status page, the HTTP server and the HTML reports."""
