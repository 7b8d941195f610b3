"""The notes on main: paths, views, maps, hand edits, and the one way in which a change is applied."""
