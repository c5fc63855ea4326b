"""Time sentence-transformers' CPU backends, and score them by float32's top-10 neighbors.

python scripts/measure_backends.py TEXTS.txt MODEL FOLDER [COUNT]

The first run exports the model into FOLDER, and the second measures. It needs
`pip install "sentence-transformers[onnx,openvino]" datasets`, in an environment of its own.
"""

import json
import os
import sys
import time
from pathlib import Path
from statistics import median

os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "NNCF_CI": "1", "ORT_DISABLE_TELEMETRY": "1"}

import sentence_transformers as st

import simcore

FILES = {
    "onnx": ["onnx/model_qint8_avx512_vnni.onnx"],
    "openvino": ["openvino/openvino_model.xml", "openvino/openvino_model_qint8_quantized.xml"],
}
BATCH_SIZES = (32, 64, 128)


def export(name: str, folder: Path, calibration: list[str]) -> None:
    model = st.SentenceTransformer(name, backend="onnx", model_kwargs={"export": True})
    model.save(str(folder))
    st.export_dynamic_quantized_onnx_model(model, "avx512_vnni", str(folder))

    model = st.SentenceTransformer(name, backend="openvino", model_kwargs={"export": True})
    model.save(str(folder))
    (data := folder / "calibration").mkdir()
    (data / "train.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in calibration))
    dataset = {
        "dataset_name": str(data),
        "dataset_config_name": "default",
        "dataset_split": "train",
    }
    st.export_static_quantized_openvino_model(
        model, None, str(folder), column_name="text", **dataset
    )


def timed(model: st.SentenceTransformer, texts: list[str], batch_size: int):
    start = time.perf_counter()
    vectors = model.encode(texts, batch_size=batch_size)
    return time.perf_counter() - start, vectors


def main(path: str, name: str, folder: str, count: str = "8000") -> None:
    distinct = list(dict.fromkeys(Path(path).read_text("utf-8").splitlines()))
    texts = distinct[: int(count)]
    if not Path(folder).exists():
        export(name, Path(folder), distinct[-300:])
        return
    truth = simcore.top_k(simcore.embed(texts, name, truncate=True)).ids
    for backend, files in FILES.items():
        for file in files:
            model = st.SentenceTransformer(
                folder, backend=backend, model_kwargs={"file_name": file}
            )
            model.encode(texts[:500])
            size = min(BATCH_SIZES, key=lambda size: timed(model, texts[:1500], size)[0])
            seconds, vectors = zip(*(timed(model, texts, size) for _ in range(3)), strict=True)
            recall = (
                simcore.top_k(vectors[0]).ids[:, :, None] == truth[:, None]
            ).sum() / truth.size
            rate = len(texts) / median(seconds)
            print(f"{file}: {rate:,.0f}/s in batches of {size}, recall {recall:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
