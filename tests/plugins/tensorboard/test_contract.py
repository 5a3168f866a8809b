from logbridge.testing import check_sink


def test_tensorboard_keeps_the_sink_contract():
    check_sink("tensorboard")
