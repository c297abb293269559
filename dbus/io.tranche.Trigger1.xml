<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
"https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="io.tranche.Trigger1">
    <property name="Id" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Name" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Owner" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="Type" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="const" />
    </property>
    <property name="State" type="s" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="LastFired" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <property name="NextFire" type="t" access="read">
      <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false" />
    </property>
    <method name="Describe">
      <arg type="a{sv}" name="trigger" direction="out" />
    </method>
    <method name="Explain">
      <arg type="ay" name="subject" direction="in" />
      <arg type="s" name="explanation" direction="out" />
    </method>
    <method name="Change">
      <arg type="a{sv}" name="settings" direction="in" />
      <arg type="a{sv}" name="params" direction="in" />
      <arg type="a{sv}" name="options" direction="in" />
    </method>
    <method name="Enable">
  </method>
    <method name="Disable">
  </method>
    <method name="Fire">
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="batch" direction="out" />
    </method>
    <method name="FireWith">
      <arg type="a{sv}" name="values" direction="in" />
      <arg type="t" name="id" direction="out" />
      <arg type="o" name="batch" direction="out" />
    </method>
    <method name="Backfill">
      <arg type="t" name="from" direction="in" />
      <arg type="t" name="to" direction="in" />
      <arg type="at" name="ids" direction="out" />
    </method>
    <method name="Remove">
  </method>
  </interface>
</node>
