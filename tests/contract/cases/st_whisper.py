from tests.contract.case import Case
from tests.st.corpora import contract_data, contract_inputs
from tests.st.stand_ins import write_whisper


def prepare(folder):
    return {
        "model.name": write_whisper(folder / "whisper"),
        "data.whisper_padding": 0.2,
        **contract_data(folder),
    }


CASE = Case("st", prepare, contract_inputs)
