"""What the benchmark's agents retrieve and say. The load generator checks replies against it."""

PASSAGES = [(f"Passage {number} of the harbour's handbook. " * 30)[:740] for number in range(3)]
TOKENS = [f"w{number} " for number in range(200)]
WAITING_TOKENS = TOKENS[:20]
WAITING_SECONDS = 2
LINGERING_SECONDS = 25
