"""What people say about answers: review links, ratings and queues."""
