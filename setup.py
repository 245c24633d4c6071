import re
from pathlib import Path

from setuptools import find_packages, setup

[VERSION] = re.findall(
    '__version__ = "(.*)"', Path(__file__).parent.joinpath("cmvner/__init__.py").read_text()
)
EXTRAS = {
    # TensorFlow Addons imports only up to TensorFlow 2.15, which needs Python 3.11 at most.
    # The caps on Keras and NumPy are TensorFlow's own; without them pip searches in vain.
    # ONNX 1.19 installs beside TensorFlow's old ml_dtypes, and then fails to import.
    "addons": [
        "tensorflow>=2.15,<2.16",
        "tensorflow-addons==0.23.0",
        "keras<2.16",
        "numpy<2",
        "onnx<1.19",
    ],
    "serve": ["flask>=3", "waitress>=3"],
    "report": ["pandas>=2", "matplotlib>=3.7", "scipy"],
    "clusters": ["gensim>=4.3", "scikit-learn>=1.3"],
    "engine": ["openvino>=2025", "onnx>=1.16"],
    # Later releases do not import beside NumPy 1, though their metadata does not say so.
    "parquet": ["pyarrow>=15,<26"],
    "vectors": ["gensim>=4.3"],
    "lint": ["ruff", "mypy"],
}
EXTRAS["test"] = [
    "pytest>=8",
    "pytest-xdist",
    "hypothesis>=6.100",
    "seqeval",
    "nervaluate>=1.2; python_version >= '3.11'",
    "build",
    "setuptools>=70.1",
    "markdown-it-py",
    "playwright",
    "onnxruntime",
    *EXTRAS["engine"],
    *EXTRAS["serve"],
    *EXTRAS["report"],
    *EXTRAS["clusters"],
    *EXTRAS["parquet"],
]

setup(
    name="cmv-ner",
    version=VERSION,
    description="Cross-sentence named entity recognition with BERT and Contextual Majority Voting",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.10",
    py_modules=["ner", "common", "conlleval"],
    packages=find_packages(include=["cmvner", "cmvner.*"]),
    package_data={"": ["*.csv", "*.html", "*.css", "*.js"]},
    install_requires=[
        "tensorflow>=2.15",
        "keras>=2.15",
        "numpy>=1.26",
        "transformers>=5",
        "huggingface_hub",
        "tokenizers",
        "safetensors",
        "h5py",
        "ml_dtypes",
        "tqdm",
        "python-crfsuite",
        "sentencex>=1.0.32",
        "regex",
        "chardet>=7.8",
        "ftfy>=6.1",
        "tabulate>=0.9",
    ],
    extras_require=EXTRAS,
    entry_points={"console_scripts": ["cmv-ner = ner:main"]},
)
