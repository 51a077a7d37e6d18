"""ND4J's op objects, its op names and its graph files, and the ops that users register."""

# Op objects find the losses by name, and users' ops need their reducer for pickle.
import nd4py._nd4j.pickling
import nd4py.loss  # noqa: F401
