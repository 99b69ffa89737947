import json


def load_tfvars(path):
    return json.loads(path.read_bytes())
