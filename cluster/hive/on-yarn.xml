<?xml version="1.0" encoding="UTF-8"?>
<!-- The cluster's server: Tez on YARN, and the warehouse on HDFS. -->
<configuration>
  <property>
    <name>tez.cluster.additional.classpath.prefix</name>
    <value>${cluster.home}/lib/hive.jar:${cluster.home}/etc/hadoop</value>
  </property>
  <property>
    <name>tez.am.launch.cmd-opts</name>
    <value>@${cluster.home}/etc/hive.options</value>
  </property>
  <property>
    <name>tez.task.launch.cmd-opts</name>
    <value>@${cluster.home}/etc/tez-task.options</value>
  </property>
  <property><name>tez.am.log.level</name><value>WARN</value></property>
  <property><name>hive.tez.log.level</name><value>WARN</value></property>
  <property><name>tez.am.history.logging.enabled</name><value>false</value></property>
  <property><name>hive.rpc.query.plan</name><value>true</value></property>

  <!-- A vertex runs two tasks at a time, and each task once. -->
  <property><name>tez.am.resource.memory.mb</name><value>1024</value></property>
  <property><name>hive.tez.container.size</name><value>2048</value></property>
  <property><name>tez.am.vertex.max-task-concurrency</name><value>2</value></property>
  <property><name>tez.shuffle-vertex-manager.min-src-fraction</name><value>1</value></property>
  <property><name>tez.shuffle-vertex-manager.max-src-fraction</name><value>1</value></property>
  <property><name>tez.am.max.app.attempts</name><value>1</value></property>
  <property><name>tez.am.task.max.failed.attempts</name><value>1</value></property>
  <property><name>hive.query.reexecution.enabled</name><value>false</value></property>

  <!-- A session keeps its warm containers between queries, and frees them when it closes. -->
  <property>
    <name>tez.am.container.idle.release-timeout-min.millis</name>
    <value>20000</value>
  </property>
  <property>
    <name>tez.am.container.idle.release-timeout-max.millis</name>
    <value>30000</value>
  </property>
  <property>
    <name>tez.am.container.reuse.non-local-fallback.enabled</name>
    <value>true</value>
  </property>
  <property>
    <name>tez.am.container.reuse.locality.delay-allocation-millis</name>
    <value>0</value>
  </property>
  <property><name>tez.am.am-rm.heartbeat.interval-ms.max</name><value>50</value></property>
  <property><name>tez.am.sleep.time.before.exit.millis</name><value>0</value></property>
</configuration>
