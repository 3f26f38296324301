"""Buttons, fields and forms."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ultron.base.errors import InvalidInput
from ultron_widgets.kit.component import (
    Component,
    Content,
    EventContext,
    Outcome,
    Props,
    Source,
    extract_components,
    resolve_source,
)
from ultron_widgets.kit.layout import Stack


class Button(Component):
    """`tone` is primary, danger or quiet. `confirm` is the text of a confirmation dialog."""

    view = "button"

    def __init__(
        self,
        label: str,
        on_click: Callable[[], Outcome],
        *,
        tone: str = "",
        confirm: str = "",
        refresh: bool = True,
    ) -> None:
        super().__init__()
        self.label, self._on_click = label, on_click
        self._tone, self._confirm, self._refresh = tone, confirm, refresh

    def props(self) -> Props:
        return {"label": self.label, "tone": self._tone}

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        outcome = (
            confirmation(self._confirm, self.label, self._on_click, self._tone)
            if self._confirm
            else self._on_click()
        )
        surface.apply(outcome, title=self.label, refresh=self._refresh)


class Input(Component):
    """A field with a `.value`. Outside a form, changing it refreshes the panel.

    A text field commits on Enter or on losing focus, or while typing if `live`.
    """

    view = "input"
    control = "text"

    def __init__(
        self,
        name: str,
        value: Any = "",
        *,
        label: str | None = None,
        hint: str = "",
        placeholder: str = "",
        live: bool = False,
        on_change: Callable[[Any], Outcome] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.initial, self._value = name, value, value
        self.label = name.replace("_", " ").capitalize() if label is None else label
        self.in_form = False
        self.in_preview = False
        """Whether a change refreshes the panel even inside a form."""
        self._on_change = on_change
        self._props = {"hint": hint, "placeholder": placeholder, "live": live}
        # Counts changes made from Python, so that an echoed value never overwrites newer input.
        self._revision = 0

    @property
    def value(self) -> Any:
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        self._value = value
        self._revision += 1

    def to_browser(self) -> Any:
        return self._value

    def from_browser(self, value: Any) -> Any:
        return value

    def props(self) -> Props:
        return {
            **self._props,
            "control": self.control,
            "name": self.name,
            "label": self.label,
            "value": self.to_browser(),
            "revision": self._revision,
        }

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        self._value = self.from_browser(value)
        if event != "change":
            return
        if self._on_change:
            surface.apply(self._on_change(self._value), title=self.label, refresh=False)
        if self._on_change or self.in_preview or not self.in_form:
            surface.expire_except_event_path()


class TextInput(Input):
    """One line. `kind` may be password or date (as YYYY-MM-DD)."""

    def __init__(self, name: str, value: str = "", *, kind: str = "text", **options: Any) -> None:
        super().__init__(name, value, **options)
        self.control = kind


class Editor(Input):
    """Several lines; Ctrl+Enter submits its form."""

    control = "editor"

    def __init__(
        self, name: str, value: str = "", *, rows: int = 6, mono: bool = False, **options: Any
    ) -> None:
        super().__init__(name, value, **options)
        self._props |= {"rows": rows, "mono": mono}


class NumberInput(Input):
    """A number, or None when left empty."""

    control = "number"

    def __init__(
        self,
        name: str,
        value: float | None = None,
        *,
        min: float | None = None,
        max: float | None = None,
        step: float | None = None,
        **options: Any,
    ) -> None:
        super().__init__(name, value, **options)
        self._props |= {"min": min, "max": max, "step": step}


class Slider(NumberInput):
    control = "range"


class Toggle(Input):
    control = "checkbox"

    def __init__(self, name: str, value: bool = False, **options: Any) -> None:
        super().__init__(name, value, **options)


class Select(Input):
    """One of `options`: values, or a mapping from each value to its label."""

    control = "select"

    def __init__(
        self,
        name: str,
        options: Source[Iterable[Any] | Mapping[Any, str]],
        value: Any = None,
        **settings: Any,
    ) -> None:
        super().__init__(name, value, **settings)
        self._source = options
        self._options: dict[Any, str] = {}

    @property
    def value(self) -> Any:
        self.ensure_loaded()
        return self._value

    @value.setter
    def value(self, value: Any) -> None:
        self._value = value

    def load(self) -> None:
        options = resolve_source(self._source)
        self._options = (
            dict(options) if isinstance(options, Mapping) else {key: str(key) for key in options}
        )
        if self._value not in self._options:
            self._value = next(iter(self._options), None)

    def to_browser(self) -> int:
        return list(self._options).index(self._value) if self._value in self._options else 0

    def from_browser(self, value: int) -> Any:
        if not 0 <= value < len(self._options):
            raise InvalidInput(f"The selected option of {self.name!r} is no longer available.")
        return list(self._options)[value]

    def props(self) -> Props:
        return {**super().props(), "options": list(self._options.values())}


class Form(Component):
    """Fields and a submit button; `on_submit` receives the values by name.

    Components that it returns are shown under the form. Any other return value closes the form's
    dialog, if it is in one. After an error, the fields keep their values.
    """

    view = "form"

    def __init__(
        self,
        *content: Content,
        on_submit: Callable[[dict[str, Any]], Outcome],
        submit: str = "Save",
        tone: str = "primary",
        inline: bool = False,
        clear: bool = False,
    ) -> None:
        self._body, self._result = Stack(*content), Stack()
        super().__init__(self._body, self._result)
        self._on_submit, self._clear = on_submit, clear
        self._props = {"submit": submit, "tone": tone, "inline": inline}

    def load(self) -> None:
        for field in self.fields():
            field.in_form = True

    def fields(self) -> list[Input]:
        return [component for component in self._body.walk() if isinstance(component, Input)]

    def handle(self, event: str, value: Any, surface: EventContext) -> None:
        fields = self.fields()
        outcome = self._on_submit({field.name: field.value for field in fields})
        self._result.children = extract_components(outcome)
        if self._clear:
            for field in fields:
                field.value = field.initial
        if self._result.children:
            surface.expire_except_event_path()
        else:
            surface.close_event_dialog()
            surface.apply(outcome)


def confirmation(question: Content, label: str, act: Callable[[], Outcome], tone: str = "") -> Form:
    """Build a dialog that shows `question` and calls `act` when it is submitted."""
    return Form(question, on_submit=lambda _: act(), submit=label, tone=tone or "primary")
