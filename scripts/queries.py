"""A grammar of voice-assistant and voice-search queries, split into training and test queries."""

import random
import re
import zlib
from collections.abc import Iterator

#: A rule's alternatives are separated by bars, and may name other rules in braces.
RULES = {
    "query": "{assistant}|{search}",
    "assistant": (
        "set a timer for {number} {unit}|set an alarm for {time} {day}|wake me up at {time}"
        "|remind me to {chore} {day} at {hour}|remind me to {chore} in {number} minutes"
        "|turn {switch} the {device} in the {room}|turn the {room} {device} {switch} at {hour}"
        "|set the {room} temperature to {number} degrees|dim the {room} lights to {number} percent"
        "|add {grocery} and {grocery} to my shopping list|order {digit} boxes of {grocery}"
        "|play some {genre} music in the {room}|play {genre} radio for {number} minutes"
        "|call my {person} {day} at {hour}|call {digit} {digit} {digit} {digit} {digit}"
        "|tell my {person} that i will be {number} minutes late"
        "|schedule {meeting} with my {person} {day}|cancel {meeting} {day} at {time}"
        "|move {meeting} to {month} {ordinal}"
    ),
    "search": (
        "what is the weather in {city} {day}|will it {weather} in {city} {day}"
        "|how far is {city} from {city}|flights from {city} to {city} in {month}"
        "|trains to {city} on {month} {ordinal}|{quality} {place} in {city}"
        "|find a {quality} {cuisine} restaurant near the {place}"
        "|directions from the {place} to the nearest {place}|is the {place} open {day} at {hour}"
        "|what time does the {place} close {day}|{cuisine} recipes with {grocery} and {grocery}"
        "|where can i buy {grocery} in {city}|how many {measure} are in {number} {measure}"
        "|what is {number} {operator} {number}|show me {topic} news from {city}"
        "|{genre} concerts in {city} {day}|pictures of {animal} and {animal}"
        "|do {animal} eat {grocery}"
    ),
    "digit": "two|three|four|five|six|seven|eight|nine",
    "hour": "{digit}|{digit}|{digit}|one|ten|eleven|twelve",
    "tens": "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety",
    "teen": "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen",
    "number": "{digit}|{teen}|{tens}|{tens} {digit}",
    "time": "{hour}|{hour} fifteen|{hour} thirty|{hour} forty five|half past {hour}",
    "unit": "seconds|minutes|hours",
    "weekday": "monday|tuesday|wednesday|thursday|friday|saturday|sunday",
    "day": "today|tomorrow|tonight|this weekend|on {weekday}|next {weekday}|{weekday} morning",
    "month": (
        "january|february|march|april|may|june|july|august|september|october|november|december"
    ),
    "ordinal": "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|twelfth",
    "chore": (
        "water the plants|pay the rent|feed the cat|walk the dog|buy {grocery}|call my {person}"
        "|take my medicine|clean the {room}|charge my phone|visit the {place}"
    ),
    "switch": "on|off",
    "device": "lights|fan|heater|television|speaker|lamp|radio|camera",
    "room": "kitchen|bedroom|bathroom|living room|garage|office|hallway|basement",
    "grocery": (
        "milk|eggs|bread|butter|cheese|apples|bananas|coffee|rice|chicken|onions|tomatoes"
        "|potatoes|sugar|pasta|carrots|lemons|chocolate|honey|mushrooms"
    ),
    "genre": "jazz|rock|classical|country|piano|dance|folk|blues",
    "person": "mother|father|sister|brother|doctor|manager|teacher|friend|daughter|dentist",
    "meeting": "lunch|dinner|breakfast|a meeting|an interview|an appointment",
    "city": (
        "london|paris|boston|chicago|denver|seattle|new york|tokyo|berlin|madrid|dublin|toronto"
        "|sydney|houston|miami|dallas|atlanta|rome|vienna|lisbon|san francisco|los angeles"
    ),
    "weather": "rain|snow|be sunny|be windy|be cold|be warm",
    "quality": "cheap|good|quiet|popular|small|new",
    "place": (
        "airport|library|museum|hospital|pharmacy|bank|hotel|park|station|supermarket|bakery"
        "|cinema|post office|swimming pool|school|stadium"
    ),
    "cuisine": "italian|mexican|chinese|indian|french|greek|japanese|spanish",
    "measure": "inches|feet|yards|miles",
    "operator": "plus|minus|times|divided by",
    "topic": "sports|business|science|football|travel|health|traffic|technology",
    "animal": "dogs|cats|horses|rabbits|elephants|penguins|lions|monkeys|turtles|dolphins",
}


def expand(rule: str, rng: random.Random) -> str:
    choice = rng.choice(RULES[rule].split("|"))
    return re.sub(r"\{(\w+)\}", lambda name: expand(name[1], rng), choice)


def split_of(query: str) -> str:
    """A query's split follows from its text alone, so no seed can put it in both."""
    return "test" if zlib.crc32(query.encode()) % 5 == 0 else "train"


def queries(split: str, seed: int) -> Iterator[str]:
    """Distinct queries of one split."""
    rng = random.Random(f"{split} {seed}")
    seen = set()
    while True:
        query = expand("query", rng)
        if split_of(query) == split and query not in seen:
            seen.add(query)
            yield query
