<?xml version="1.0" encoding="utf-8"?>
<!-- A position within two rings of range. -->
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp"
    android:height="48dp"
    android:viewportWidth="24"
    android:viewportHeight="24">
    <path
        android:fillColor="#1f6fb2"
        android:pathData="M9.5,12 a2.5,2.5 0 1,0 5,0 a2.5,2.5 0 1,0 -5,0"/>
    <path
        android:strokeColor="#1f6fb2"
        android:strokeWidth="1.5"
        android:pathData="M6,12 a6,6 0 1,0 12,0 a6,6 0 1,0 -12,0 M2,12 a10,10 0 1,0 20,0 a10,10 0 1,0 -20,0"/>
</vector>
