"""Tables in, Matplotlib figures out. No function here touches pyplot or the backend."""
