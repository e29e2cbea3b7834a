"""template.yaml as CloudFormation would deploy it with given parameters."""

import re
from fnmatch import fnmatchcase

import yaml

from tablefeed.local.cloud import PROJECT

TEMPLATE = (PROJECT / "template.yaml").read_text()
ACCOUNT = "123456789012"
NOTHING = object()


class Loader(yaml.SafeLoader):
    pass


def intrinsic(loader, tag, node):
    if isinstance(node, yaml.ScalarNode):
        return {f"!{tag}": node.value}
    return {f"!{tag}": loader.construct_sequence(node, deep=True)}


Loader.add_multi_constructor("!", intrinsic)


def listed(value):
    return value if isinstance(value, list) else [value]


class Deployment:
    """`attributes` are what AWS would choose, such as "Database.Endpoint.Address"."""

    def __init__(self, template=TEMPLATE, stack="tablefeed", attributes=None, **parameters):
        self.template = yaml.load(template, Loader)
        declared = self.template["Parameters"]
        assert parameters.keys() <= declared.keys()
        self.values = {name: parameters.get(name, details["Default"]) for name, details in declared.items()}
        self.values |= {
            "AWS::StackName": stack,
            "AWS::AccountId": ACCOUNT,
            "AWS::Region": "us-east-1",
            "AWS::Partition": "aws",
            "AWS::NoValue": NOTHING,
        }
        self.bucket = self.resolve(self.template["Resources"]["Bucket"]["Properties"]["BucketName"])
        self.values |= {
            "Bucket": self.bucket,
            "Bucket.Arn": f"arn:aws:s3:::{self.bucket}",
            **(attributes or {}),
        }
        self.resources = {
            name: resource
            for name, resource in self.template["Resources"].items()
            if "Condition" not in resource or self.holds(resource["Condition"])
        }

    def __getitem__(self, name):
        return self.resolve(self.resources[name].get("Properties", {}))

    def of_type(self, kind):
        return [name for name, resource in self.resources.items() if resource["Type"] == kind]

    def environment(self, function):
        shared = self.resolve(self.template["Globals"]["Function"])
        return shared["Environment"]["Variables"] | self[function]["Environment"]["Variables"]

    def notified_prefixes(self):
        queues = self["Bucket"]["NotificationConfiguration"]["QueueConfigurations"]
        return [rule["Value"] for queue in queues for rule in queue["Filter"]["S3Key"]["Rules"]]

    def statements(self, function):
        role = self[function]["Role"].removesuffix(".Arn")
        return [each for policy in self[role]["Policies"] for each in policy["PolicyDocument"]["Statement"]]

    def allows(self, function, action, resource, context=None):
        def applies(statement):
            patterns = statement.get("Condition", {"StringLike": {}})["StringLike"]
            return (
                action in listed(statement["Action"])
                and any(fnmatchcase(resource, pattern) for pattern in listed(statement["Resource"]))
                and all(fnmatchcase((context or {}).get(key, ""), like) for key, like in patterns.items())
            )

        return any(map(applies, self.statements(function)))

    def holds(self, condition):
        return self.resolve(self.template["Conditions"][condition])

    def value_of(self, name):
        if name in self.values:
            return self.values[name]
        assert name.partition(".")[0] in self.resources, f"{name} is not in this deployment"
        return name

    def resolve(self, node):
        if isinstance(node, list):
            return [value for value in map(self.resolve, node) if value is not NOTHING]
        if not isinstance(node, dict):
            return node
        match list(node.items()):
            case [("!Ref" | "!GetAtt", name)]:
                return self.value_of(name)
            case [("!Condition", name)]:
                return self.holds(name)
            case [("!If", [condition, yes, no])]:
                return self.resolve(yes if self.holds(condition) else no)
            case [("!Equals", [left, right])]:
                return self.resolve(left) == self.resolve(right)
            case [("!Not", [condition])]:
                return not self.resolve(condition)
            case [("!And", conditions)]:
                assert 2 <= len(conditions) <= 10
                return all(self.resolve(conditions))
            case [("!Split", [separator, text])]:
                return self.resolve(text).split(separator)
            case [("!Sub", given)]:
                text, local = (given, {}) if isinstance(given, str) else self.resolve(given)
                return re.sub(
                    r"\$\{(.+?)\}", lambda name: str(local.get(name[1]) or self.value_of(name[1])), text
                )
        return {key: value for key, item in node.items() if (value := self.resolve(item)) is not NOTHING}
