<?xml version="1.0" encoding="UTF-8"?>
<!-- Two queues, each of which may fill the node. -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.root.queues</name>
    <value>default,training</value>
  </property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>50</value></property>
  <property>
    <name>yarn.scheduler.capacity.root.default.user-limit-factor</name>
    <value>2</value>
  </property>
  <property><name>yarn.scheduler.capacity.root.training.capacity</name><value>50</value></property>
  <property>
    <name>yarn.scheduler.capacity.root.training.user-limit-factor</name>
    <value>2</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.maximum-am-resource-percent</name>
    <value>0.8</value>
  </property>

  <!-- With one node, there is no better place to wait for. -->
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>-1</value></property>
  <property>
    <name>yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments</name>
    <value>8</value>
  </property>
</configuration>
