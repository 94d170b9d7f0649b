"""First topics on which many starts agree.

Each start, a member, is fitted with too many topics and merged down, which escapes most local maxima.
The members then elect K topics, and the model is trained from those.

In a vote on words, every long sum is made by one thread, or is of whole numbers that its type holds
exactly. So it is the same for any number of threads, and under TF32.
"""
