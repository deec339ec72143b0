<?xml version="1.0" encoding="UTF-8"?>
<!-- One NodeManager. -->
<configuration>
  <property><name>yarn.resourcemanager.hostname</name><value>127.0.0.1</value></property>
  <property><name>yarn.nodemanager.hostname</name><value>127.0.0.1</value></property>
  <property><name>yarn.nodemanager.aux-services</name><value>mapreduce_shuffle</value></property>
  <property>
    <name>yarn.nodemanager.log-dirs</name>
    <value>${cluster.folder}/logs/containers</value>
  </property>
  <property>
    <name>yarn.nodemanager.env-whitelist</name>
    <value>JAVA_HOME,HADOOP_HOME,LANG</value>
  </property>
  <property><name>yarn.nodemanager.admin-env</name><value>PATH=${env.PATH}</value></property>
  <property>
    <name>yarn.application.classpath</name>
    <value>${cluster.home}/etc/hadoop</value>
  </property>
  <property><name>yarn.resourcemanager.am.max-attempts</name><value>1</value></property>

  <!-- Room for six tasks and six masters, so that an idle Tez session blocks no other job. -->
  <property><name>yarn.nodemanager.resource.memory-mb</name><value>15360</value></property>
  <property><name>yarn.scheduler.minimum-allocation-mb</name><value>512</value></property>

  <!-- Neither a task's Python child nor a well-filled disk should end a job. -->
  <property><name>yarn.nodemanager.pmem-check-enabled</name><value>false</value></property>
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>false</value></property>
  <property><name>yarn.nodemanager.container-monitor.enabled</name><value>false</value></property>
  <property><name>yarn.nodemanager.disk-health-checker.enable</name><value>false</value></property>

  <!-- Small jobs would spend their time waiting for a heartbeat or a poll. -->
  <property>
    <name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name>
    <value>50</value>
  </property>
  <property>
    <name>yarn.client.application-client-protocol.poll-interval-ms</name>
    <value>20</value>
  </property>
  <property><name>yarn.nodemanager.sleep-delay-before-sigkill.ms</name><value>50</value></property>
  <property>
    <name>yarn.nodemanager.log-container-debug-info.enabled</name>
    <value>false</value>
  </property>

  <!-- A client of a stopped cluster would otherwise retry for 15 minutes. -->
  <property><name>yarn.resourcemanager.connect.max-wait.ms</name><value>10000</value></property>
  <property><name>yarn.resourcemanager.connect.retry-interval.ms</name><value>500</value></property>
</configuration>
