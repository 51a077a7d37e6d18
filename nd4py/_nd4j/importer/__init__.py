"""Importing the FlatBuffers files of ND4J's SameDiff."""
