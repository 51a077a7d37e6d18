"""Slips in a model's text or in an importer's arguments are refused, where they could pass for something else."""

import pytest
from onnx_models import parse_model

import nd4py as nd

GRAPH = r"""versions { producer: 27 }  # float_vals: {
node { name: "x" op: "Placeholder" device: "\" }{ a: '" attr { key: 'dtype' value { type: DT_FLOAT } }
  experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR } } }
node < name: "w" op: "Const" attr: [{ key: "dtype" value { type: DT_FLOAT } }, { key: "value" value {
  tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 name: "n" } } float_val: [2, 3] } } }] >
node { name: "y" op: "Mul" input: "x" input: "w" }"""


def imported(text=GRAPH):
    return nd.import_tensorflow(text.encode(), input_shapes={"x": [None, 2]})


def test_text_may_have_comments_lists_and_fields_that_do_not_matter():
    assert imported().output({"x:0": [[1, 1]]})["y"].tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [
        ("float_val:", "float_vals:", 5),
        ("dim {", "dims {", 5),
        ("attr {", "attrs {", 2),
        ("node <", "nodes <", 4),
    ],
)
def test_a_misspelt_field(right, wrong, line):
    with pytest.raises(
        nd.FormatError, match=f"line {line} must have .* got '{wrong.strip(' :{<')}'"
    ):
        imported(GRAPH.replace(right, wrong))


def test_a_long_line_does_not_hide_the_parser_s_reason():
    with pytest.raises(nd.FormatError, match="no value named DT_FLOT"):
        imported(GRAPH.replace("dtype: DT_FLOAT", "dtype: DT_FLOT" + " " * 300))


def test_text_in_place_of_a_path():
    with pytest.raises(FileNotFoundError, match="content as bytes"):
        nd.import_tensorflow(GRAPH)


@pytest.mark.parametrize("trainable", [["w"], "w", str.isalpha])
def test_trainable_chooses_no_weights(trainable):
    model = parse_model("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    for reader, source in ((nd.import_onnx, model), (nd.import_tensorflow, GRAPH.encode())):
        with pytest.raises(TypeError, match="trainable must be True or False"):
            reader(source, trainable=trainable)


def test_an_input_under_two_names():
    sd = imported()
    sd.convert_to_variable("w")
    for key in ("x:0", sd.get_variable("x")):
        feeds = {"x": [[1, 1]], key: [[2, 2]]}
        with pytest.raises(nd.GraphError, match="'x' needs one value, got two"):
            sd.output(feeds)
        with pytest.raises(nd.GraphError, match="'x' needs one value, got two"):
            sd.fit(feeds, updater=nd.train.Sgd(1.0))
