"""Runs work: on threads or a cluster, within a memory cap, with checkpoints and progress bars.

Three modules turn objects into bytes, because three different parties read those bytes back:

- `outcomes` writes checkpoints, which a later run finds in the user's folder. That run cannot know
  who wrote them, so they hold only data and a checksum, and are never pickles.
- `scratch` spills data that the same run reads again. The pickle stays in memory, and only the
  arrays go to disk, so any object can be stored and nothing on disk has to be trusted.
- `shipping` sends a step's code and data to other machines. Code needs a pickle, which must go
  through a shared file, so workers check it against a digest that they get over the network.
"""
