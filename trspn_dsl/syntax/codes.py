"""The codes of the diagnostics. Scripts and editors rely on them: a code is never reused or renumbered."""

from enum import StrEnum


class Code(StrEnum):
    SYNTAX = "E001"
    BAD_TEXT = "E002"
    UNCLOSED = "E003"
    RESERVED = "E004"
    LIMIT = "E005"

    UNKNOWN_NAME = "E101"
    DUPLICATE = "E102"
    AMBIGUOUS = "E103"
    CIRCULAR = "E104"
    BAD_DOMAIN = "E105"
    BAD_DECLARATION = "E106"
    BAD_SETTING = "E107"
    MISPLACED = "E108"

    WRONG_TYPE = "E201"
    NOT_A_MEMBER = "E202"
    NOT_CONSTANT = "E203"
    WRONG_COUNT = "E204"
    UNDEFINED = "E205"
    OUT_OF_RANGE = "E206"

    NO_RULE = "E301"
    NO_INITIAL = "E302"
    SECOND_RULE = "E303"
    CYCLE = "E304"
    NOT_A_PARENT = "E305"
    BAD_PARENT = "E306"
    BAD_TARGET = "E307"

    GAP = "E401"
    BAD_SUM = "E402"
    BAD_PROBABILITY = "E403"
    WRONG_DISTRIBUTION = "E404"
    BAD_PATTERN = "E405"
    NO_ACTION_SET = "E406"

    MISPLACED_UNKNOWN = "E501"
    UNIDENTIFIABLE = "E502"

    DEAD_ROW = "W001"
    LATE_GAP = "W002"
    UNUSED_UNKNOWN = "W003"
