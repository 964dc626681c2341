"""What Amazon Transcribe's two adapters share."""

import os
from typing import Any

from asrbench.adapters.remote.base import Label, Remote, RemoteOptions
from asrbench.adapters.remote.endpoint import Endpoint
from asrbench.adapters.remote.secrets import read_key
from asrbench.errors import InputError

OWN_NAMES = {"nb-NO": "no-NO", "yue-HK": "zh-HK", "fil-PH": "tl-PH", "ar-EG": "ar-SA"}


class AwsOptions(RemoteOptions):
    region: Label
    params: dict[str, Any] = {}


class Signed(Remote):
    """botocore signs each request. It is given the credentials, so it never looks for any."""

    default_key_env = "AWS_SECRET_ACCESS_KEY"
    requires = ("botocore",)
    extra = "aws"
    word_times = True

    def load(self) -> None:
        if not self.key_variable:
            raise InputError(
                f"to sign for a host of your own, set api_key_env: {self.default_key_env}"
            )
        super().load()

    def use_key(self, key: str) -> None:
        import botocore.auth
        import botocore.awsrequest
        import botocore.credentials
        import botocore.eventstream

        self.botocore = botocore
        token = read_key("AWS_SESSION_TOKEN") if os.environ.get("AWS_SESSION_TOKEN") else None
        self.credentials = botocore.credentials.Credentials(
            read_key("AWS_ACCESS_KEY_ID"), key, token
        )


def url(endpoint: Endpoint, target: str) -> str:
    return f"{'https' if endpoint.secure else 'http'}://{endpoint.address}{target}"
