FROM python:3.12-slim-bookworm AS build
RUN python -m venv /opt/steadyplant
COPY . /source
RUN /opt/steadyplant/bin/pip install --no-cache-dir --constraint /source/docker-constraints.txt '/source[fmu]'

FROM python:3.12-slim-bookworm
RUN useradd --system --uid 10001 --no-create-home steadyplant \
    && install --directory --owner steadyplant --mode 700 /var/lib/steadyplant /var/cache/steadyplant
COPY --from=build /opt/steadyplant /opt/steadyplant
ENV PATH=/opt/steadyplant/bin:$PATH \
    HOME=/var/cache/steadyplant \
    STEADYPLANT_DATA_DIR=/var/lib/steadyplant \
    STEADYPLANT_HOST=0.0.0.0
USER 10001
# Compiles the kernels. On another kind of processor they are compiled again before the service is ready.
RUN python -c "import steadyplant_worker.preload, steadyplant.estimation as estimation; estimation.warm_up()"
VOLUME /var/lib/steadyplant
EXPOSE 8000
ENTRYPOINT ["steadyplant"]
CMD ["serve", "--sign-in-link"]
