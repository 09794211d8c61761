"""The package, for pip and for colcon. What package.xml says is not repeated here."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

MANIFEST = ElementTree.parse("package.xml")
NAME = "ftm_localization"

setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["msg/*.msg", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *(
            (f"share/{NAME}/{folder}", sorted(map(str, Path(folder).glob("*.*"))))
            for folder in ("config", "launch")
        ),
    ],
    install_requires=[
        "cryptography>=3.4",
        "Jinja2>=3.0",
        "matplotlib>=3.5",
        "numpy>=1.21",
        "Pillow>=9",
        "pyserial>=3.5",
        "PyYAML>=5.4",
        "qrcode>=7.3",
        "rosbags>=0.11.7,<0.12",
        "scipy>=1.8",
        "threadpoolctl>=3.1",
    ],
    extras_require={
        "paper": ["torch>=2"],
        "test": ["hypothesis", "playwright", "pytest"],
        "bench": ["gtsam", "torch>=2"],
    },
    entry_points={
        "console_scripts": [
            f"ftm = {NAME}.cli.main:main",
            f"ranging_driver = {NAME}.ros.executables:ranging_driver",
            f"ap_learner = {NAME}.ros.executables:ap_learner",
            f"ekf_localizer = {NAME}.ros.executables:ekf_localizer",
        ]
    },
)
