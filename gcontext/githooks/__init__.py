"""The git hooks and `gcontext verify`. What a hook imports must stay light: no click, pygit2 or SDK."""
