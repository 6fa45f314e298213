"""From a table to series: layouts, trials, joins, and what is set aside."""
