"""First topics on which many starts agree.

Each start, a member, is fitted with too many topics and merged down, which escapes most local maxima.
The members then vote, and the model is trained from the topics that they elect.

In a vote on words, every long sum is of whole numbers in float64. It is therefore exact, and the
same for any number of threads, and under TF32.
"""
