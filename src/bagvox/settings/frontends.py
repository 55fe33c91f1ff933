"""A front end's section of the settings: its cepstra or other features, or its network."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from bagvox.errors import BagvoxError
from bagvox.extractors.makers import NetworkOptions
from bagvox.extractors.network import NetworkExtractor
from bagvox.extractors.pretrained import absolute_source, find_network, split_source
from bagvox.features.custom import OUTSIDE, FeatureKind, find_feature_kind
from bagvox.features.frontend import Extraction
from bagvox.features.mfcc import MfccOptions
from bagvox.features.processing import Processing
from bagvox.features.vad import VadOptions
from bagvox.settings.options import Setting, build, dashed, format_options, read_options

# Options of these groups decide what is stored. The others are those of `Processing`.
EXTRACTION_OPTION = re.compile(r"(mfcc|vad|network)(\.|_config$)|features(\.|$)")
SOURCE = "network.source"
NAME_A_NETWORK = "give --pretrained campplus, or an ONNX file"


@dataclass(frozen=True)
class FrontEndSettings:
    name: str
    options: dict[str, Setting]

    @property
    def gives_embeddings(self) -> bool:
        return SOURCE in self.options

    @property
    def lacks_network(self) -> bool:
        """Whether it needs a network, and the user has named none."""
        return self.gives_embeddings and not self._source()

    @property
    def needs_audio(self) -> bool:
        """Supplied features can stand in for cepstra, and for nothing else."""
        return self.gives_embeddings or self.feature_kind() is not None

    def sample_rate(self) -> int:
        return self.extractor().framing.rate if self.gives_embeddings else self.extraction().mfcc.rate

    def processing(self) -> Processing:
        options = {name: value for name, value in self.options.items() if not EXTRACTION_OPTION.match(name)}
        return build(Processing, options, self.name)

    def extraction(self) -> Extraction:
        """How a front end of frames makes them."""
        if self.gives_embeddings:
            raise BagvoxError(f"{self.name} gives embeddings, not frames")
        return Extraction(self._group(MfccOptions, "mfcc"), self._group(VadOptions, "vad"), self._custom_features())

    def extractor(self) -> NetworkExtractor:
        """How a front end of embeddings makes them. This loads its network."""
        if self.lacks_network:
            raise BagvoxError(f"{self.name} has no network; {NAME_A_NETWORK}")
        bank = self._group(MfccOptions, "mfcc")
        vad = self._group(VadOptions, "vad")
        max_seconds = self._group(NetworkOptions, "network").max_seconds
        return find_network(self._source()).extractor(bank, vad, max_seconds, fixed=self._lines_of("mfcc"))

    def feature_kind(self) -> type[FeatureKind] | None:
        """The user's own kind of feature, if the option `features` names one."""
        setting = self.options.get("features")
        if not setting or setting.text in ("", "mfcc"):
            return None
        if self.gives_embeddings:
            raise BagvoxError(f"{setting.where}: {self.name} has a network, which takes a mel bank")
        kind = find_feature_kind(setting.text)
        if not kind:
            module = f"{OUTSIDE}{setting.text}.py"
            raise BagvoxError(
                f"{setting.where}: there are no features '{setting.text}'; is {module} on the PYTHONPATH, "
                "and does it define FEATURES?"
            )
        return kind

    def check(self) -> None:
        if not self.lacks_network:
            self.sample_rate()
        self.processing()

    def notes(self) -> list[str]:
        """What had to be assumed of its network."""
        if not self.gives_embeddings or self.lacks_network or "mfcc.sample_frequency" in self.options:
            return []
        return find_network(self._source()).rate_notes()

    def extraction_lines(self) -> list[str]:
        """All that decides what is stored, as lines for `--config` that name no other file."""
        groups: dict[str, object]
        lines = []
        if self.gives_embeddings:
            extractor = self.extractor()
            prefix, file = split_source(self._source())
            source = prefix + Path(file).name  # without its folder, since reports are passed on
            network = NetworkOptions(source, extractor.network.max_seconds)
            groups = {"mfcc": extractor.mfcc, "vad": extractor.vad, "network": network}
        else:
            extraction = self.extraction()
            groups = {"mfcc": extraction.mfcc, "vad": extraction.vad}
            if extraction.custom:
                lines.append(f"--{self.name}.features={extraction.custom.kind}")
                for option, value in asdict(extraction.custom).items():
                    if option != "kind":
                        text = ",".join(map(str, value)) if isinstance(value, tuple) else value
                        lines.append(f"--{self.name}.features.{dashed(option)}={text}")
        for group, options in groups.items():
            lines += [line.replace("--", f"--{self.name}.{group}.", 1) for line in format_options(options)]
        return lines

    def _source(self) -> str:
        setting = self.options[SOURCE]
        return absolute_source(setting.text, setting.file.parent)

    def _custom_features(self) -> FeatureKind | None:
        kind = self.feature_kind()
        options = self._lines_of("features")
        if kind:
            return build(kind, options, f"{self.name}.features", kind=self.options["features"].text)
        if options and "features" not in self.options:
            where = next(iter(options.values())).where
            raise BagvoxError(f"{where}: {self.name} has cepstra; name other features with --{self.name}.features")
        return None

    def _lines_of(self, group: str) -> dict[str, Setting]:
        """The settings `<group>.<option>`, by option."""
        prefix = f"{group}."
        return {name.removeprefix(prefix): value for name, value in self.options.items() if name.startswith(prefix)}

    def _group[Options](self, cls: type[Options], group: str) -> Options:
        """Read the Kaldi conf file that `<group>-config` names, with any `<group>.<option>` lines on top."""
        options = {}
        file = self.options.get(f"{group}_config")
        if file:
            if not file.as_path().is_file():
                raise BagvoxError(f"{file.where}: there is no file {file.as_path()}")
            options = read_options(file.as_path())
        return build(cls, options | self._lines_of(group), f"{self.name}.{group}")
