<?xml version="1.0" encoding="UTF-8"?>
<!-- MapReduce on YARN. -->
<configuration>
  <property><name>mapreduce.framework.name</name><value>yarn</value></property>
  <property>
    <name>mapreduce.application.classpath</name>
    <value>${cluster.home}/etc/hadoop</value>
  </property>
  <property><name>mapreduce.jobhistory.address</name><value>127.0.0.1:10020</value></property>
  <property><name>mapreduce.jobhistory.admin.address</name><value>127.0.0.1:10033</value></property>
  <property>
    <name>mapreduce.jobhistory.webapp.address</name>
    <value>127.0.0.1:19888</value>
  </property>
  <property><name>mapreduce.client.submit.file.replication</name><value>1</value></property>

  <!-- Hadoop's jars come first, since class-data sharing needs a fixed start of the class path. -->
  <property>
    <name>yarn.app.mapreduce.am.admin-command-opts</name>
    <value>@${cluster.home}/etc/hadoop.options -cp ${cluster.home}/lib/hadoop.jar:$CLASSPATH</value>
  </property>
  <property>
    <name>mapreduce.admin.map.child.java.opts</name>
    <value>@${cluster.home}/etc/mapreduce-task.options -cp ${cluster.home}/lib/hadoop.jar:$CLASSPATH</value>
  </property>
  <property>
    <name>mapreduce.admin.reduce.child.java.opts</name>
    <value>@${cluster.home}/etc/mapreduce-task.options -cp ${cluster.home}/lib/hadoop.jar:$CLASSPATH</value>
  </property>

  <!-- Pig adds a collector of its own unless it sees one here. -->
  <property><name>mapreduce.map.java.opts</name><value>-XX:+UseSerialGC</value></property>
  <property><name>mapreduce.reduce.java.opts</name><value>-XX:+UseSerialGC</value></property>

  <!-- A job runs two tasks at a time, and each task once. -->
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>512</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx400m</value></property>
  <property><name>mapreduce.map.memory.mb</name><value>2048</value></property>
  <property><name>mapreduce.reduce.memory.mb</name><value>2048</value></property>
  <property><name>mapreduce.job.running.map.limit</name><value>2</value></property>
  <property><name>mapreduce.job.running.reduce.limit</name><value>2</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1</value></property>
  <property><name>mapreduce.am.max-attempts</name><value>1</value></property>
  <property><name>mapreduce.map.maxattempts</name><value>1</value></property>
  <property><name>mapreduce.reduce.maxattempts</name><value>1</value></property>
  <property><name>mapreduce.map.speculative</name><value>false</value></property>
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>

  <!-- Small jobs would spend their time waiting for a heartbeat or a poll. -->
  <property>
    <name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name>
    <value>50</value>
  </property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>50</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>50</value></property>
</configuration>
