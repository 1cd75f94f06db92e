"""One adapter for each way of writing an agent: requests in its terms, events in ours."""
