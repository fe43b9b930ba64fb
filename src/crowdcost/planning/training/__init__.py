"""For a training set: label again, or label more?"""
