FROM python:3.15.1-slim AS build
# cpu, or cuda for torch's default build, which brings gigabytes of NVIDIA's libraries.
ARG TORCH=cpu
RUN pip install --no-cache-dir uv==0.14.1 && python -m venv --without-pip /opt/touchline
ENV VIRTUAL_ENV=/opt/touchline UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source

# Dependencies first, so that a change to the code does not fetch them again.
COPY pyproject.toml ./
RUN if [ "$TORCH" = cpu ]; then export UV_TORCH_BACKEND=cpu; fi \
    && uv pip install --requirements pyproject.toml --extra postgres
COPY . .
RUN uv pip install --no-deps .

FROM python:3.15.1-slim
RUN useradd --uid 10001 --no-create-home --home-dir /data touchline \
    && install --directory --owner touchline /data
COPY --from=build /opt/touchline /opt/touchline
COPY --chown=touchline deploy/traffic.py /app/deploy/traffic.py
# In a container, loopback would hide the metrics from Prometheus and from probes.
ENV PATH=/opt/touchline/bin:$PATH PYTHONUNBUFFERED=1 TOUCHLINE_METRICS=0.0.0.0:9464
USER 10001
WORKDIR /data
EXPOSE 9464
CMD ["touchline", "run"]
