"""`recall`: rank the parts of notes, put later facts before their rivals, fill a budget, and render the result."""
