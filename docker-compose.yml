# The test cluster as containers. `docker compose run --rm tests` runs the integration tests.
name: hivemix

x-cluster: &cluster
  build: .
  init: true
  environment:
    HIVEMIX_IN_COMPOSE: "1"
  volumes:
    - state:/hivemix/build/cluster/state
    - tmp:/tmp # The tests name local files to Hive and to its tasks.

# All share one network, so every address in cluster/hadoop/etc stays 127.0.0.1.
x-beside-namenode: &beside-namenode
  <<: *cluster
  network_mode: service:namenode

services:
  namenode:
    <<: *cluster
    command: [python, -m, cluster, run, namenode]
    hostname: localhost
    ports:
      - 127.0.0.1:10000:10000 # HiveServer2. A shared network's ports belong to its owner.

  datanode:
    <<: *beside-namenode
    command: [python, -m, cluster, run, datanode]

  resourcemanager:
    <<: *beside-namenode
    command: [python, -m, cluster, run, resourcemanager]

  nodemanager:
    <<: *beside-namenode
    command: [python, -m, cluster, run, nodemanager]

  historyserver:
    <<: *beside-namenode
    command: [python, -m, cluster, run, historyserver]

  hiveserver:
    <<: *beside-namenode
    command: [python, -m, cluster, run, hiveserver]

  tests:
    <<: *beside-namenode
    command: [.venv/bin/pytest, -m, cluster]
    profiles: [tests]
    depends_on: [namenode, datanode, resourcemanager, nodemanager, historyserver, hiveserver]

volumes:
  state:
  tmp:
