"""Run by the Python that has Piper and sherpa-onnx. It reads a job as JSON, and prints its result so."""

import json
import sys
from pathlib import Path


def phonemes(texts):
    from piper.phonemize_espeak import EspeakPhonemizer

    reader = EspeakPhonemizer()
    return [["".join(each) for each in reader.phonemize(voice, text) if each] for voice, text in texts]


def piper(path, text, speaker=None):
    from piper import PiperVoice, SynthesisConfig

    config = SynthesisConfig(speaker_id=speaker, noise_scale=0, noise_w_scale=0, normalize_audio=False)
    chunks = list(PiperVoice.load(path).synthesize(text, config))
    samples = [sample for chunk in chunks for sample in chunk.audio_float_array.tolist()]
    return {"ids": [chunk.phoneme_ids for chunk in chunks], "samples": samples, "rate": chunks[0].sample_rate}


def sherpa(path, text, speaker=0):
    import sherpa_onnx

    data = Path(path).with_name("espeak-ng-data")
    files = {"tokens": str(data.with_name("tokens.txt")), "data_dir": str(data) if data.exists() else ""}
    vits = sherpa_onnx.OfflineTtsVitsModelConfig(model=path, noise_scale=0, noise_scale_w=0, **files)
    config = sherpa_onnx.OfflineTtsConfig(model=sherpa_onnx.OfflineTtsModelConfig(vits=vits))
    asked = sherpa_onnx.GenerationConfig()
    asked.sid, asked.silence_scale = speaker, 1
    if data.exists() and hasattr(asked, "phoneme_codepoints"):  # From version 2 on, it has no eSpeak.
        from piper import PiperVoice

        asked.phoneme_codepoints = [list(map(ord, each)) for each in PiperVoice.load(path).phonemize(text)]
    audio = sherpa_onnx.OfflineTts(config).generate(text, asked)
    return {"samples": list(map(float, audio.samples)), "rate": audio.sample_rate}


def write_voice_of_three_speakers(path, site):
    """By Piper's own model, exported as Piper exports it. `site` lends torch."""
    sys.path.append(site)
    import torch
    from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
    from piper.train.vits.models import SynthesizerTrn

    torch.manual_seed(0)
    sizes = (256, 513, 32, 8, 16, 24, 2, 2, 3, 0.1)
    model = SynthesizerTrn(*sizes, "2", (3, 5), ((1, 2), (2, 6)), (8, 8, 4), 32, (16, 16, 8), 3, 6).eval()
    # Fewer couplings, since exporting takes time for each layer.
    model.flow.flows, model.dp.flows = model.flow.flows[:4], model.dp.flows[:7]
    model.dec.remove_weight_norm()
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    model.forward = lambda ids, lengths, scales, sid: model.infer(ids, lengths, sid, *scales)[0].unsqueeze(1)
    example = (torch.arange(20)[None], torch.tensor([20]), torch.ones(3), torch.tensor([0]))
    names = {"input_names": ["input", "input_lengths", "scales", "sid"], "output_names": ["output"]}
    torch.onnx.export(
        model, example, path, opset_version=15, dynamic_axes={"input": [1]}, dynamo=False, **names
    )
    config = {
        "audio": {"sample_rate": 16000},
        "espeak": {"voice": "de"},
        "num_symbols": 256,
        "num_speakers": 3,
    }
    config |= {"phoneme_id_map": DEFAULT_PHONEME_ID_MAP, "speaker_id_map": {"x": 0, "y": 1, "z": 2}}
    Path(f"{path}.json").write_text(json.dumps(config), encoding="utf-8")


if __name__ == "__main__":
    job, *arguments = json.load(sys.stdin)
    print(json.dumps(globals()[job](*arguments)))
