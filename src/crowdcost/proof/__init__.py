"""What spot checks and samples prove of labels. Nothing here trusts a model, so no model can make it false."""
