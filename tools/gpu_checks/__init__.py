"""The steps of `./dev gpu` that run on the machine with the GPU. See docs/internals/testing.md."""
