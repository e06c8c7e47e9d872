"""How much arithmetic operators do, and how near that comes to what the hardware can."""
