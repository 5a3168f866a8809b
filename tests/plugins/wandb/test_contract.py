from logbridge.testing import check_sink


def test_the_folder_keeps_the_contract():
    check_sink("wandb=out", project="trial")


def test_the_server_keeps_the_contract(server):
    check_sink("wandb", project="trial")
    assert len(server.runs) == 15
