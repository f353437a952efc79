"""What the plots show, as plain data. `static/charts.js` draws it."""
