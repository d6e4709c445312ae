"""The connection to the judge's model, which all runs of an evaluation share."""

from collections.abc import Sequence
lazy import asyncio

from skillsd.evaluation.results import RunRecord
from skillsd.llm.config import ModelConfig
lazy from skillsd.agent.loop import ModelPool
lazy from skillsd.llm.provider import convert_model_errors
lazy from skillsd.llm.single_request import send_single_request


class JudgeModel:
    """The model `name`. An empty name means that no case needs a judge."""

    def __init__(self, name: str, model_config: ModelConfig) -> None:
        self.name, self._model_config = name, model_config
        self._model_pool: ModelPool | None = None

    async def open_model(self) -> None:
        """Open the model, so that a missing API key is reported before any run starts."""
        if self.name:
            self._model_pool = await asyncio.to_thread(lambda: ModelPool())  # a slow import
            await self._model_pool.get_model(self.name, self._model_config)

    async def request_completion(
        self,
        record: RunRecord,
        instructions: str,
        message: str,
        images: Sequence[tuple[bytes, str]] = (),
    ) -> str:
        """Return the reply to `message` and `images`, and add its tokens to `record`."""
        assert self._model_pool is not None
        model = await self._model_pool.get_model(self.name, self._model_config)
        with convert_model_errors(self.name):
            text, usage = await send_single_request(
                model, self._model_config, instructions, message, images
            )
        record.judge_tokens += usage.input_tokens + usage.output_tokens
        return text

    async def close(self) -> None:
        if self._model_pool:
            await self._model_pool.close()
