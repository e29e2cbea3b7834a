"""Prints the CloudFormation that SAM makes of template.yaml. Some faults, such as cycles, show only there.

It runs in the SAM CLI's environment.
"""

import json
from pathlib import Path

from samcli.yamlhelper import yaml_parse
from samtranslator.parser.parser import Parser
from samtranslator.translator.translator import Translator

template = yaml_parse(Path("template.yaml").read_text())
for resource in template["Resources"].values():
    for code in resource.get("Properties", {}).keys() & {"CodeUri", "ContentUri"}:
        resource["Properties"][code] = "s3://packaged/code.zip"
print(json.dumps(Translator({}, Parser()).translate(template, {}), indent=1))
