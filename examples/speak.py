"""Turns text into a WAV file with Piper, which is written for ONNX Runtime.

pip install ".[models,onnx]" piper-tts
python examples/speak.py "Hello there." hello.wav
"""

import sys
import wave

import huggingface_hub

import graphbuilder.onnx

VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def main(text: str = "A dimension of zero works in every op.", path: str = "speech.wav") -> None:
    graphbuilder.onnx.replace_onnxruntime()
    from piper import PiperVoice  # only now, as it imports onnxruntime

    model, config = (huggingface_hub.hf_hub_download(VOICES, VOICE + end) for end in ("", ".json"))
    with wave.open(path, "wb") as file:
        PiperVoice.load(model, config).synthesize_wav(text, file)
        print(f"Wrote {file.getnframes() / file.getframerate():.1f} seconds to {path}")


if __name__ == "__main__":
    main(*sys.argv[1:])
