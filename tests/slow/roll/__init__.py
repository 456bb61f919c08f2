"""A package, so that its hosts and its cluster go as soon as its tests are done."""
