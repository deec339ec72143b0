# One image for every service of docker-compose.yml.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        iproute2 make maven openjdk-17-jdk-headless procps \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /hivemix

# The jars first, so that a change elsewhere does not fetch them again.
COPY cluster cluster
RUN python -m cluster env && rm -rf ~/.m2

# Into a virtual environment, so that the Python on a task's PATH has no hivemix.
COPY . .
RUN make .venv/has-tools
