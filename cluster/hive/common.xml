<?xml version="1.0" encoding="UTF-8"?>
<!-- What both kinds of server share. Hadoop fills in cluster.folder from a system property. -->
<configuration>
  <!-- Loopback only. By default the web pages and Tez's master listen on every interface. -->
  <property><name>hive.server2.thrift.bind.host</name><value>127.0.0.1</value></property>
  <property><name>hive.server2.webui.port</name><value>0</value></property>
  <property><name>tez.am.tez-ui.webservice.enable</name><value>false</value></property>

  <!-- One process, which fails at once if it cannot start. -->
  <property><name>hive.server2.enable.doAs</name><value>false</value></property>
  <property><name>hive.server2.max.start.attempts</name><value>1</value></property>

  <!-- State. -->
  <property>
    <name>javax.jdo.option.ConnectionURL</name>
    <value>jdbc:derby:${cluster.folder}/metastore;create=true</value>
  </property>

  <!-- The jars lack the metastore's schema script, so its tables are made on first use. -->
  <property><name>datanucleus.schema.autoCreateAll</name><value>true</value></property>
  <property><name>hive.metastore.schema.verification</name><value>false</value></property>
  <property><name>hive.metastore.try.direct.sql</name><value>false</value></property>

  <!-- Tez's jars are on every class path already. -->
  <property><name>hive.execution.engine</name><value>tez</value></property>
  <property><name>tez.ignore.lib.uris</name><value>true</value></property>
  <property><name>tez.runtime.optimize.local.fetch</name><value>true</value></property>

  <!-- Tez's own default. Without a tez-site.xml, it would take MapReduce's 120. -->
  <property><name>tez.counters.max</name><value>1200</value></property>
  <property><name>mapreduce.job.counters.max</name><value>1200</value></property>

  <!-- Work that only costs time here. -->
  <property><name>hive.stats.autogather</name><value>false</value></property>
  <property><name>hive.stats.column.autogather</name><value>false</value></property>
  <property><name>hive.notification.event.poll.interval</name><value>0s</value></property>
  <property><name>hive.scheduled.queries.executor.enabled</name><value>false</value></property>
  <property><name>hive.server2.materializedviews.registry.impl</name><value>DUMMY</value></property>
  <property><name>hive.server2.logging.operation.enabled</name><value>false</value></property>
  <property><name>hive.server2.tez.initialize.default.sessions</name><value>false</value></property>
  <property><name>hive.async.log.enabled</name><value>false</value></property>
  <property><name>tez.dag.recovery.enabled</name><value>false</value></property>

  <!-- Small tasks would spend their time waiting for a poll. -->
  <property><name>tez.task.am.heartbeat.interval-ms.max</name><value>10</value></property>
  <property><name>tez.task.get-task.sleep.interval-ms.max</name><value>10</value></property>
  <property><name>tez.dag.status.pollinterval-ms</name><value>20</value></property>
</configuration>
