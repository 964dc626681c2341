"""The part of Riva's protocol that the adapter uses.

NVIDIA's client package has all of it, but would hold `websockets` at an old version.
"""

from proto import BOOL, BYTES, FLOAT, INT32, STRING, Field, MapField, Message, RepeatedField, module

__protobuf__ = module(package="asrbench.riva")


class SpeechContext(Message):
    phrases = RepeatedField(STRING, number=1)
    boost = Field(FLOAT, number=4)


class EndpointingConfig(Message):
    start_history = Field(INT32, number=1, optional=True)
    start_threshold = Field(FLOAT, number=2, optional=True)
    stop_history = Field(INT32, number=3, optional=True)
    stop_threshold = Field(FLOAT, number=4, optional=True)
    stop_history_eou = Field(INT32, number=5, optional=True)
    stop_threshold_eou = Field(FLOAT, number=6, optional=True)


class RecognitionConfig(Message):
    encoding = Field(INT32, number=1)
    sample_rate_hertz = Field(INT32, number=2)
    language_code = Field(STRING, number=3)
    max_alternatives = Field(INT32, number=4)
    profanity_filter = Field(BOOL, number=5)
    speech_contexts = RepeatedField(SpeechContext, number=6)
    audio_channel_count = Field(INT32, number=7)
    enable_word_time_offsets = Field(BOOL, number=8)
    enable_automatic_punctuation = Field(BOOL, number=11)
    model = Field(STRING, number=13)
    verbatim_transcripts = Field(BOOL, number=14)
    custom_configuration = MapField(STRING, STRING, number=24)
    endpointing_config = Field(EndpointingConfig, number=25)


class RecognizeRequest(Message):
    config = Field(RecognitionConfig, number=1)
    audio = Field(BYTES, number=2)


class StreamingRecognitionConfig(Message):
    config = Field(RecognitionConfig, number=1)
    interim_results = Field(BOOL, number=2)


class StreamingRecognizeRequest(Message):
    streaming_config = Field(StreamingRecognitionConfig, number=1)
    audio_content = Field(BYTES, number=2)


class WordInfo(Message):
    start_time = Field(INT32, number=1)
    end_time = Field(INT32, number=2)
    word = Field(STRING, number=3)


class SpeechRecognitionAlternative(Message):
    transcript = Field(STRING, number=1)
    words = RepeatedField(WordInfo, number=3)


class SpeechRecognitionResult(Message):
    alternatives = RepeatedField(SpeechRecognitionAlternative, number=1)


class RecognizeResponse(Message):
    results = RepeatedField(SpeechRecognitionResult, number=1)


class StreamingRecognitionResult(Message):
    alternatives = RepeatedField(SpeechRecognitionAlternative, number=1)
    is_final = Field(BOOL, number=2)
    audio_processed = Field(FLOAT, number=6)


class StreamingRecognizeResponse(Message):
    results = RepeatedField(StreamingRecognitionResult, number=1)
