"""Speech translation has the settings of speech recognition, since the same models do both."""

from surefit.task import TaskSpec
from surefit.tasks.speech.settings import AsrSettings

SPEC = TaskSpec(
    settings=AsrSettings,
    create="surefit.tasks.speech.create:create",
    default_model="openai/whisper-small",
    demo="surefit.tasks.st.demo:write_demo",
)
